"""Make a finished run the reference: python -m scripts.publish CONFIG_AS_JSON."""

import json
import sys

from biasbound.pipeline.config.run import parse_config
from biasbound.pipeline.failures import plain_failures
from biasbound.pipeline.plan import Plan
from biasbound.pipeline.publish import publish

if __name__ == "__main__":
    with plain_failures():
        publish(Plan(parse_config(json.loads(sys.argv[1]))))
    print(
        "Wrote results/reference/. `python -m scripts.refresh_docs` updates the docs from it."
    )
