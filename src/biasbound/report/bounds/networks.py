"""What the report on bounds is given: its settings, and the certified networks that it shows."""

from collections.abc import Callable
from dataclasses import dataclass, field

from biasbound.report.records.certificates import Certified, CertifiedNetwork
from biasbound.report.sheet import Sheet

ORACLE_TITLES = {"jacobian": "Jacobian"}


@dataclass(frozen=True)
class PublishedCertificate:
    bound: float
    prior_share: float  # of the data
    network: str
    source: str


@dataclass(frozen=True)
class Published:
    theorem13: dict[str, dict[str, float]] = field(default_factory=dict)  # by prior, architecture
    records: list[PublishedCertificate] = field(default_factory=list)


@dataclass(frozen=True)
class Settings:
    title: str
    shown: dict[str, list[tuple[str, str]]]  # for each use, architectures and names of networks
    published: Published
    departures: list[str]
    delta: float
    choices_exponent: int
    oracles: list[str]


@dataclass(frozen=True, kw_only=True)
class Network(CertifiedNetwork):
    architecture: str  # such as "100-100"


class Run:
    def __init__(self, sheet: Sheet) -> None:
        self.settings = sheet.settings_as(Settings)
        self.records = sheet.records("certified", Certified)

    def shown(self, use: str) -> list[Network]:
        networks = {
            (record.architecture, name): Network(**vars(network), architecture=record.architecture)
            for record in self.records.values()
            for name, network in record.networks.items()
        }
        return [networks[place] for place in self.settings.shown[use]]


def grouped(
    networks: list[Network], key: Callable[[Network], str] = lambda network: network.architecture
) -> dict[str, list[Network]]:
    groups: dict[str, list[Network]] = {}
    for network in networks:
        groups.setdefault(key(network), []).append(network)
    return groups


def oracle_title(name: str) -> str:
    return ORACLE_TITLES.get(name, name)


def moved_layers(network: Network) -> str:
    layers = [str(k) for k, share in enumerate(network.reach or (), 1) if share]
    return f"layer{'s' if len(layers) > 1 else ''} {', '.join(layers)}" if layers else "no layer"


def recipe_title(network: Network) -> str:
    if network.recipe == "published":
        return "published"
    if not network.reach:
        return "ours, from random"
    moves = [f"layer {k} may move by {far:g}" for k, far in enumerate(network.reach, 1) if far]
    return f"ours, {', '.join(moves) or 'no layer moves'}"
