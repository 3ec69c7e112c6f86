from biasbound.report import terminal
from biasbound.report.sheet import draw_report
from biasbound.report.table import Table


def test_any_subset_of_the_reports_can_be_shown(tmp_path, capsys):
    rows = [["first", "3"], ["absent", None]]
    tables = {
        "plain": Table("Not printed.", ["Task", "Points"], rows),
        "main": Table("Printed.", ["Task", "Points"], rows, headline="Points"),
    }
    for name, table in tables.items():
        draw_report(lambda sheet, n=name, t=table: sheet.table(n, t), tmp_path / name, {}, {})

    def shown(*names):
        terminal.show({tmp_path / name: tmp_path / name for name in names}, tmp_path / "absent")
        return capsys.readouterr().out.replace(str(tmp_path), "")

    assert "/:" not in shown()
    assert "(CSV):\n  /plain/: plain\n\nVerdict: none." in shown("plain")
    both = shown("plain", "main")
    assert [text in both for text in ("Printed.", "first", "absent", "Not printed")] == [1, 1, 0, 0]
