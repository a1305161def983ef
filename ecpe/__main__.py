from ecpe.cli import main

main()
