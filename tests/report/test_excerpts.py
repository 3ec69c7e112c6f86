import pytest

from biasbound.report.excerpts import refreshed
from biasbound.report.sheet import draw_report
from biasbound.report.table import Table, number
from biasbound.support.errors import ArtifactError


def draw_bits(folder, mnist):
    rows = [["MNIST", number(mnist), "x"], ["SVHN", "not run", "x"]]
    table = Table("", ["Task", "Bits, exact", "Kind"], rows, ["A note."], ["Task"], ["Bits, exact"])
    draw_report(lambda sheet: sheet.table("bits", table), folder / "sheet", {}, {})
    return folder / "sheet"


def test_a_stale_figure_is_rewritten(tmp_path):
    draw_bits(tmp_path, 4333.8)
    page = "It is <!--cell bits; MNIST;\n Bits-->12<!----> bits."
    assert refreshed(page, tmp_path) == page.replace("12", "4,334")


def test_a_table_is_quoted_whole_or_by_columns(tmp_path):
    draw_bits(tmp_path, 1)
    whole = refreshed("<!--table bits--><!---->", tmp_path)
    assert "| SVHN | not run | x |\n\n- A note." in whole
    assert refreshed(whole, tmp_path) == whole
    part = refreshed("<!--table bits; Kind; Task--><!---->", tmp_path)
    assert "| x | SVHN |" in part
    assert "note" not in part


@pytest.mark.parametrize("address", ["gone; MNIST; Bits", "bits; x; Bits", "bits; MNIST; Nats"])
def test_an_address_must_name_one_cell(tmp_path, address):
    draw_bits(tmp_path, 1)
    with pytest.raises(ArtifactError):
        refreshed(f"<!--cell {address}--><!---->", tmp_path)
