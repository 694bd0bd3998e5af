"""Small documents in binary formats."""

import io

from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject


def _dictionary(**entries):
    named = {
        key: NameObject(f"/{value}") if isinstance(value, str) else value for key, value in entries.items()
    }
    return DictionaryObject({NameObject(f"/{key}"): value for key, value in named.items()})


def pdf(words):
    writer, content = PdfWriter(), DecodedStreamObject()
    page = writer.add_blank_page(300, 100)
    content.set_data(f"BT /F1 12 Tf 20 50 Td ({words}) Tj ET".encode())
    page.replace_contents(content)
    font = _dictionary(Type="Font", Subtype="Type1", BaseFont="Helvetica")
    page[NameObject("/Resources")] = _dictionary(Font=_dictionary(F1=font))
    writer.write(data := io.BytesIO())
    return data.getvalue()
