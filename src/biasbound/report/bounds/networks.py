"""The certified networks that a report shows, and the words for them."""

from biasbound.report.sheet import Sheet
from biasbound.support.records import Record

ORACLE_TITLES = {"jacobian": "Jacobian"}


def shown(sheet: Sheet, use: str) -> list[Record]:
    """In the plan's order, each with its `architecture`, such as "100-100"."""
    networks = {
        (record["architecture"], name): {"architecture": record["architecture"], **network}
        for record in sheet.records("certified").values()
        for name, network in record["networks"].items()
    }
    return [networks[architecture, name] for architecture, name in sheet.settings["shown"][use]]


def grouped(networks: list[Record], key: str) -> dict[str, list[Record]]:
    groups: dict[str, list[Record]] = {}
    for network in networks:
        groups.setdefault(network[key], []).append(network)
    return groups


def oracle_title(name: str) -> str:
    return ORACLE_TITLES.get(name, name)


def moved_layers(network: Record) -> str:
    layers = [str(k) for k, share in enumerate(network["reach"], 1) if share]
    return f"layer{'s' if len(layers) > 1 else ''} {', '.join(layers)}" if layers else "no layer"


def recipe_title(network: Record) -> str:
    if network["recipe"] == "published":
        return "published"
    if not network["reach"]:
        return "ours, from random"
    return f"ours, reach {'/'.join(f'{share:g}' for share in network['reach'])}"
