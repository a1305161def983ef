"""Every sentence addressed to a model: Jinja templates and demonstrations."""
