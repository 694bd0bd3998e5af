# Made by tools/generate.py.
METRES = {
    'foot': 0.3048,
    'km': 1000.0,
    'm': 1.0,
    'mile': 1069.344,
}
