"""The text of a PDF, read in another process, since a broken one can keep a parser busy for hours."""

import io

from galley.errors import GalleyError
from galley.process.workers import JobError, Pool

MAX_SECONDS = 45
MAX_PAGES = 2000


async def pdf_text(name: str, data: bytes) -> str:
    """Each page follows a line such as `[Page 3]`."""
    pool = Pool()
    try:
        return await pool.run(MAX_SECONDS, _extract, name, data)
    except JobError as error:
        raise GalleyError(f"{name} is a damaged PDF, or takes over {MAX_SECONDS} seconds to read.") from error
    finally:
        await pool.close()


def _extract(name: str, data: bytes) -> str:
    import pypdf

    reader = pypdf.PdfReader(io.BytesIO(data))
    if reader.is_encrypted and not reader.decrypt(""):
        raise GalleyError(f"{name} is a PDF that needs a password.")
    if len(reader.pages) > MAX_PAGES:
        raise GalleyError(
            f"{name} is over the limit of {MAX_PAGES:,} pages. Use pdftotext in run_shell on a part."
        )
    texts = [page.extract_text().strip() for page in reader.pages]
    pages = (
        f"[Page {number}{'' if text else ' has no text'}]\n{text}" for number, text in enumerate(texts, 1)
    )
    return (
        "[A PDF's text. To see a page's figures or a scan, make an image of it with pdftoppm.]\n"
        + "\n".join(pages)
    )
