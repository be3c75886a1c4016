// Trains a model on annotated images:
//
//     -batch train_model.ijm "input=[my images] rois=[expert 1] rois=[expert 2] output=[my model]"
//
// Any other key is the flag of that name in "deepflash-ij train --help".

options = getArgument();
runner = File.getDirectory(getInfo("macro.filepath")) + "run_command.ijm";
if (!File.exists(runner))
    runner = getDirectory("imagej") + "macros/DeepFLaSH/run_command.ijm";
if (!File.exists(runner)) {
    print("Error: run_command.ijm is missing. Put it beside this macro.");
    headless = call("java.awt.GraphicsEnvironment.isHeadless");
    if (headless == "true")
        call("java.lang.System.exit", "1");
    exit("run_command.ijm is missing.");
}
return runMacro(runner, "train:" + options);
