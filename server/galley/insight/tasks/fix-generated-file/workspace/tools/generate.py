from pathlib import Path

here = Path(__file__).parent
units = sorted(line.split() for line in (here / "units.txt").read_text().splitlines())
rows = "".join(f"    {name!r}: {float(metres)},\n" for name, metres in units)
(here.parent / "factors.py").write_text(f"# Made by tools/generate.py.\nMETRES = {{\n{rows}}}\n")
