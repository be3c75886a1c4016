"""The menu's script files, run by Jython on a real ImageJ."""

import json
import shutil
from pathlib import Path

import deepflash_ij
import numpy as np
import pytest
import tifffile
from deepflash_ij.cli.main import app
from deepflash_ij.io.tiff import write_tiff
from deepflash_ij.pixels.simulate import PIXEL_SIZE_UM, simulate_field
from tests.fiji_menu.desk import desk_in, is_full
from tests.making import rows

SCRIPTS = Path(__file__).parents[2] / "fiji_scripts"
NAMES = sorted(file.stem.replace("_", " ") for file in SCRIPTS.rglob("*.py") if "Lib" not in file.parts[-3:])
STEPS = {"Save Cells and Open Next", "No Cells Here", "Skip to Next Cell Image", "Finish Annotation or Review"}


def boxes(rois):
    return [[roi.name, roi.left, roi.top, roi.mask.shape[1], roi.mask.shape[0]] for roi in rois]


@pytest.fixture
def command_lines(home, tmp_path):
    """In place of deepflash-ij, Fiji starts a program that notes its arguments and fails."""
    launcher, notes = home / "macros/DeepFLaSH/launch.py", tmp_path / "arguments.json"
    real = launcher.read_bytes()
    launcher.write_text(f"import json, sys; json.dump(sys.argv[1:], open({str(notes)!a}, 'w')); sys.exit(9)")
    yield notes
    launcher.write_bytes(real)


def test_every_flag_that_a_script_passes_exists(desk, images, command_lines):
    desk("show(path), draw(1, 1), select(0, 0, 50, 50)", path=images / "a.tif")
    for name in sorted(set(NAMES) - STEPS):
        command_lines.unlink(missing_ok=True)
        keys = desk.run(name, "unknown").partition("at most once:")[2].split()
        assert "exit status 9" in desk.run(name, " ".join(key.replace("=", "=1") for key in keys) or None)
        line = json.loads(command_lines.read_text())
        words, apps, rest = app.parse_commands(line)
        assert apps[-1].default_command, line
        assert list(words) == [word for word in line[:2] if word[0] != "-"]
        known = {flag for argument in apps[-1].assemble_argument_collection() for flag in argument.names}
        assert {word.partition("=")[0] for word in rest if word.startswith("--")} - {"--"} <= known, name


def test_every_dialog_opens_and_can_be_cancelled(desk, images):
    desk("show(path)", path=images / "a.tif")
    for name in set(NAMES) - STEPS - {"List Cell Models", "Check DeepFLaSH Installation"}:
        shown = desk("run(name, None, [{'press': 'Cancel'}])", name=name)
        assert len(shown) == 1, name
        assert "Error" not in shown[0]


def test_cells_arrive_beside_the_managers_rois_by_hand_and_from_a_macro(desk, images):
    expected = deepflash_ij.predict(images / "a.tif", "cfos").rois()
    desk("show(path)", path=images / "a.tif")
    desk("draw(1, 1), IJ.getImage().deleteRoi()")
    own = desk("rois()")
    macro = desk("recorded('Segment Cells in Image', [{'Model': 'cfos'}])")
    assert 'run("Segment Cells in Image", "model=cfos");' in macro
    assert len(expected) > 0
    assert desk("rois()") == own + boxes(expected)
    magenta = desk("[roi.strokeColor.blue == 255 for roi in manager().getRoisAsArray()[1:]]")
    assert magenta == [roi.doubtful for roi in expected]
    areas = desk("list(WindowManager.getWindow('Cells of a.tif').getResultsTable().getColumn('area_px'))")
    assert areas == [roi.area_px for roi in expected]
    assert desk.run("Segment Cells in Image", "model=cfos") == ""
    assert desk("rois()") == own + 2 * boxes(expected)


def test_the_unsaved_channel_and_frame_on_screen_are_taken_inside_the_selection(desk, tmp_path, rng):
    fields = [simulate_field(rng, cells=8, shape=(128, 128), faintest=2).pixels for _ in range(8)]
    stack = np.reshape(fields, (2, 2, 2, 128, 128))
    tifffile.imwrite(tmp_path / "stack.tif", stack, imagej=True, metadata={"axes": "TZCYX"})
    desk("show(path)", path=tmp_path / "stack.tif")
    desk("[IJ.getImage().getStack().getProcessor(n).flipVertical() for n in range(1, 9)]")
    desk("IJ.getImage().setPosition(2, 1, 2), select(0, 0, 64, 128)")
    assert desk.run("Threshold Cells in Image", "top_percent=8") == ""
    whole = deepflash_ij.threshold(stack[1, :, 1, ::-1].max(axis=0), top_percent=8).rois()
    inside = [roi for roi in whole if roi.left + np.nonzero(roi.mask)[1].mean() + 0.5 < 64]
    assert 0 < len(inside) < len(whole)
    assert desk("rois()") == boxes(inside)
    assert set(desk("[roi.getTPosition() for roi in manager().getRoisAsArray()]")) == {2}
    assert desk("IJ.getImage().title, IJ.getImage().getRoi().bounds.width") == ["stack.tif", 64]


def test_an_image_without_cells_adds_nothing(desk, tmp_path):
    write_tiff(tmp_path / "blank.tif", np.full((64, 64), 100, np.uint16), pixel_size_um=PIXEL_SIZE_UM)
    desk("show(path)", path=tmp_path / "blank.tif")
    assert desk.run("Threshold Cells in Image", "min_area=5") == ""
    assert desk("rois()") == []
    assert "0 cells in blank.tif" in desk("IJ.getLog()")


def test_a_macro_does_not_inherit_what_a_dialog_remembers(desk, images, tmp_path):
    by_hand = {"Folder of images": images, "Folder for the results": tmp_path / "hand"}
    shown = desk.run("Threshold Cells in Folder", None, by_hand | {"Channel name or number (optional)": "1"})
    assert "in 3 of 3 images" in shown
    assert "'Folder for the results' is not filled in" in desk.run("Threshold Cells in Folder", f"input=[{images}]")
    assert desk.run("Threshold Cells in Folder", f"input=[{images}] output=[{tmp_path}/macro]") == ""
    assert rows(tmp_path / "macro/cells.csv") == rows(tmp_path / "hand/cells.csv") != []


def test_failures_show_their_cause(desk, images, tmp_path):
    assert "no image is open" in desk.run("Segment Cells in Image", "model=cfos")
    options = f"input=[{images}] output=[{tmp_path}]"
    assert "Größe: there is no such model" in desk.run("Segment Cells in Folder", f"{options} model=Größe")
    assert "'modle=cfos' is not understood" in desk.run("Segment Cells in Folder", f"{options} modle=cfos")
    assert "start with Annotate Cells" in desk.run("No Cells Here")


def test_esc_stops_python(desk, images, tmp_path):
    many = tmp_path / "many"
    for number in range(100):
        shutil.copytree(images, many / str(number))
    options = f"input=[{many}] output=[{tmp_path}/out] model=cfos"
    assert desk("escape_once(path, 'Segment Cells in Folder', options)", path=tmp_path / "out", options=options) == []
    assert "Interrupted" in desk("IJ.getLog()")
    assert not (tmp_path / "out/images.csv").exists()


def test_the_library_offers_an_added_model_in_the_dialogs(desk):
    file = deepflash_ij.models()[0].path
    assert desk.run("Add Cell Model", f"input=[{file}] name=mine") == ""
    assert "Removed" in desk.run("Remove Cell Model", None, {"Model": "mine"})


def test_a_comparison_ends_in_its_report(desk, annotated, tmp_path):
    values = {
        "Folder of images": annotated / "images",
        "Annotations of expert 1": annotated / "coder_1",
        "of expert 2 (optional)": annotated / "coder_2",
        "Channel name or number (optional)": "",
        "Folder for the report": tmp_path,
    }
    assert "report.html" in desk.run("Compare Cell Annotations", None, values)
    assert {"coder_1", "coder_2"} in [{row["coder_a"], row["coder_b"]} for row in rows(tmp_path / "agreement.csv")]


def test_without_a_display_cells_go_to_the_overlay_and_a_failure_ends_with_status_1(home, images):
    with desk_in(home, None) as desk:
        if is_full(home):  # a macro has its own current image
            macro = 'open(getArgument()); run("Threshold Cells in Image", "top_percent=5"); return "" + Overlay.size;'
            count = int(desk("IJ.runMacro(macro, path)", macro=macro, path=images / "a.tif"))
        else:
            steps = "show(path), evaluate('Threshold Cells in Image', 'top_percent=5')"
            count = desk(f"({steps}, IJ.getImage().getOverlay().size())[-1]", path=images / "a.tif")
        assert count == deepflash_ij.threshold(images / "a.tif", top_percent=5).count > 0
        with pytest.raises(EOFError, match="nowhere: there is no such file"):
            desk.run("Threshold Cells in Folder", "input=nowhere output=nothing")
        assert desk.process.wait() == 1


def test_fiji_lists_every_script_and_a_click_brings_rois(desk, home, images):
    if not is_full(home):
        pytest.skip("bare ImageJ has no menu for scripts")
    assert sorted(desk("menu_labels(menu_item('Plugins', 'DeepFLaSH'))")) == NAMES
    desk("show(path)", path=images / "b.tif")
    desk("click(['Plugins', 'DeepFLaSH', 'Segment Cells in Image'], [{'Model': 'cfos'}])")
    assert desk("rois()") == boxes(deepflash_ij.predict(images / "b.tif", "cfos").rois())
    macro = 'run("Segment Cells in Image", "model=nothing"); print("went on");'
    assert "no such model" in desk("run_macro(macro)", macro=macro)[0]
    assert "went on" not in desk("IJ.getLog()")
