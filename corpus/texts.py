"""Seeded wording for generated documents. The firms and places in it are made up."""

import random

GOODS = ("lanterns", "gaskets", "blankets", "saucepans", "ladders", "valves", "notebooks", "tiles", "cables")
PORTS = ("Rotterdam", "Valencia", "Antwerp", "Hamburg", "Trieste", "Halifax", "Durban", "Santos")
FAULTS = ("dented", "soaked", "crushed", "missing", "scratched", "unsealed")
ACCENTED = (
    "Société Crème Brûlée, Besançon",
    "Müller Straßenbau, Düsseldorf",
    "Compañía Ibérica, Logroño",
    "Spółka Żegluga, Łódź",
    "Færøsk Rederi, Tórshavn",
    "Nábytek Dvořák, Plzeň",
    "Estação Marítima, São Luís",
)


def claim(seed: int, items: int = 6) -> list[str]:
    rng = random.Random(seed)
    start, end = rng.sample(PORTS, 2)
    damage = [
        f"{rng.randint(2, 90)} boxes of {rng.choice(GOODS)} arrived {rng.choice(FAULTS)}"
        for _ in range(items)
    ]
    head = [f"Damage claim CLM-{rng.randint(10000, 99999)}", f"Shipped from {start} to {end}"]
    return [*head, *damage, f"Amount claimed {rng.randint(100, 9000)}.{rng.randint(10, 99)} EUR"]


def receipt(seed: int) -> list[str]:
    rng = random.Random(seed)
    cents = {goods: rng.randint(150, 4000) for goods in rng.sample(GOODS, 9)}
    items = [f"{rng.randint(1, 9)} PCS {goods.upper()}   {price / 100:.2f}" for goods, price in cents.items()]
    head = ["HARBOUR STORES", f"RECEIPT {rng.randint(100000, 999999)}"]
    return [*head, *items, f"TOTAL   {sum(cents.values()) / 100:.2f}", "THANK YOU"]
