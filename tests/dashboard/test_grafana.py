import json
import re
from pathlib import Path

from federation.overview.workloads import TONES

ROOT = Path(__file__).parents[2]
PANELS = json.loads((ROOT / "charts/federation/dashboards/federation.json").read_text())["panels"]
QUERIES = "\n".join(target["expr"] for panel in PANELS for target in panel["targets"])


def test_every_metric_that_is_charted_exists():
    source = "".join(path.read_text() for path in (ROOT / "federation").rglob("*.py"))
    suffixes = {"Counter": "_total", "Histogram": "_bucket"}
    made = re.findall(r'(Counter|Gauge|Histogram)\w*\(\s*"(federation_\w+)"', source)
    assert set(re.findall(r"federation_\w+", QUERIES)) <= {name + suffixes.get(kind, "") for kind, name in made}


def test_trouble_means_the_same_as_in_the_dashboard():
    assert f'state=~"{"|".join(TONES["bad"])}"' in QUERIES
