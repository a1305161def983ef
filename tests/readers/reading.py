"""Reading as `ecpe.extract` does, without the run that follows."""

import csv
import io
from pathlib import Path

import openpyxl

from ecpe.readers.layout import Layout
from ecpe.readers.objects import read_source


def read(source, **layout):
    return read_source(source, Layout(**layout))


def read_one(source, **layout):
    [document] = read(source, **layout)
    return document


def saved(content, name):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def spoken(document):
    return [(unit.speaker, unit.text) for unit in document.units]


def turns(content, name="chat.txt", **layout):
    return spoken(read_one(saved(content, name), **layout))


def by_id(content, name, **layout):
    return [(document.id, spoken(document)) for document in read(saved(content, name), **layout)]


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n", **dialect).writerows(rows)
    return text.getvalue()


def as_xlsx(**sheets):
    workbook, file = openpyxl.Workbook(), io.BytesIO()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
        for cell in (cell for row in sheet for cell in row if cell.data_type == "f"):
            cell.data_type = "s"
    workbook.save(file)
    return file.getvalue()
