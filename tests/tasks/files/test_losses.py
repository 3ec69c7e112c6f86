import io
import json

import numpy as np
import pandas as pd
import pytest

from biasbound.support.errors import BiasboundError
from biasbound.tasks.files.dialect import TableFormat
from biasbound.tasks.files.losses import read_losses

LOSSES = [0.0042, 0.0039, 0.0047, 0.0044, 0.0041, 0.0123]
LINES = "".join(f"{loss}\n" for loss in LOSSES)
RUNS = pd.DataFrame({"seed": range(6), "loss": LOSSES})


def saved(save, *arrays, **named):
    file = io.BytesIO()
    save(file, *arrays, **named)
    return file.getvalue()


SAME = {
    "lines": LINES,
    "untidy lines": "\ufeff" + LINES.replace("\n", " \r\n\r\n"),
    "heading": "Test MSE\n" + LINES,
    "comments": "# run 7\n# 6 networks\n" + LINES,
    "title and heading": "Losses of run 7\nloss\n" + LINES,
    "one row": ", ".join(map(str, LOSSES)),
    "one row of spaces": " ".join(map(str, LOSSES)),
    "savetxt": saved(np.savetxt, LOSSES, header="loss"),
    "powershell": LINES.encode("utf-16"),
    "table": RUNS.to_csv(index=False),
    "table with decimal commas": RUNS.to_csv(sep=";", decimal=","),
    "series": pd.Series(LOSSES).to_csv(),
    "npy": saved(np.save, np.array(LOSSES)[:, None]),
    "npz": saved(np.savez, seeds=np.arange(6), losses=LOSSES),
    "json": json.dumps(LOSSES, indent=1),
    "json object": json.dumps({"name": "mlp", "losses": LOSSES}),
    "json records": RUNS.to_json(orient="records"),
    "json object of records": json.dumps({"runs": RUNS.to_dict("records")}),
    "json lines": RUNS.to_json(orient="records", lines=True),
}
REFUSED = {
    "nan": (LINES.replace("0.0047", "nan"), "row 3.*--allow-diverged"),
    "negative": (LINES.replace("0.0047", "-0.0047"), "row 3.*negative"),
    "word": (LINES.replace("0.0047", "crashed"), "row 3.*'crashed' is not a number"),
    "damaged first": ("0.004 # redone\n" + LINES, "row 1.*not a number"),
    "missing first": ("n/a\n" + LINES, "row 1.*missing"),
    "pandas missing": (pd.Series([*LOSSES, None], name="a").to_csv(index=False), "row 8.*missing"),
    "zero or header": (pd.Series(LOSSES).to_csv(index=False), "--header"),
    "decimal commas": (LINES.replace(".", ","), "--decimal ,"),
    "headed decimal commas": ("loss\n" + LINES.replace(".", ","), "--decimal"),
    "split decimal commas": (RUNS.to_csv(index=False).replace(".", ","), "--decimal"),
    "two candidates": (RUNS.assign(mse=LOSSES).to_csv(), "--column"),
    "seeds only": (RUNS[["seed"]].to_csv(index=False), "whole numbers"),
    "matrix": (saved(np.save, np.ones((3, 2))), r"shape \(3, 2\)"),
    "null": (json.dumps([*LOSSES, None]), r"\[6\]: 'null'"),
    "boolean": (json.dumps([*LOSSES, True]), r"\[6\]: 'true'"),
    "record without loss": ('[{"loss": 0.1}, {"seed": 1}]', r"\[1\]"),
    "cut json": (json.dumps(LOSSES)[:-1], "not valid"),
    "json comment": ("// run 7\n" + json.dumps(LOSSES), "not valid"),
}


@pytest.fixture
def read(tmp_path):
    def read(content, *arguments, **options):
        path = tmp_path / "losses"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_losses(path, *arguments, **options).values.tolist()

    return read


@pytest.mark.parametrize("name", SAME)
def test_a_variant_gives_the_same_losses(name, read):
    assert read(SAME[name]) == LOSSES


@pytest.mark.parametrize("name", REFUSED)
def test_a_fault_is_named(name, read):
    content, message = REFUSED[name]
    with pytest.raises(BiasboundError, match=message):
        read(content)


def test_the_options_in_the_messages_settle_the_doubts(read):
    for name in ("decimal commas", "headed decimal commas"):
        assert read(REFUSED[name][0], None, TableFormat(decimal=",")) == LOSSES
    assert read(REFUSED["zero or header"][0], None, TableFormat(header=True)) == LOSSES
    assert read(REFUSED["two candidates"][0], "MSE") == LOSSES
    assert np.isnan(read(REFUSED["nan"][0], allow_diverged=True)[2])
