"""Fields that several dialogs have."""

from __future__ import unicode_literals

from deepflash_menu.dialog import Choice, Folder, Model, NewFile, Number, Path, Text, Tick

IMAGES = Folder("input", "Folder of images", required=True, memory="images")
REPORT = Folder("output", "Folder for the report", required=True)
NEW_MODEL = NewFile("output", "Save the model as", required=True)
MODEL = Model("model", "Model", "segmenter", memory="model")
CLASSIFIER = Model("model", "Classifier", "classifier", memory="classifier")
CHANNEL = Text("channel", "Channel name or number (optional)", memory="channel")
PIXEL_SIZE = Text("pixel_size", "Pixel size in \xb5m (if not calibrated)")
PAGES = Choice(
    "pages",
    "Pages of a TIFF are",
    [("", "what the file says"), ("z", "slices"), ("c", "channels"), ("t", "time points")],
)
REGIONS = Folder("within", "Regions to count in (optional ROI folder)")
SHEET = Path("sheet", "Sheet of images and animals (optional)")
ONLY_ANNOTATED = Tick("only_annotated", "Pass over images that are not annotated")
BLIND = Tick("blind", "Blind: hide the names of files and folders", memory="blind")
THRESHOLD = (
    Number("top_percent", "Brightest share of pixels (%)"),
    Number("min_area", "Smallest cell (pixels)"),
    Text("max_area", "Largest cell (pixels, optional)"),
)
EXPERTS = (Folder("rois", "Annotations of expert 1", required=True, memory="annotations"),) + tuple(
    Folder("rois_%d" % number, "of expert %d (optional)" % number, memory="annotations_%d" % number)
    for number in range(2, 6)
)
