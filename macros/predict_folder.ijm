// Finds the cells in a folder of images with a model:
//
//     -batch predict_folder.ijm "input=[my images] output=[results] model=cfos"
//
// Any other key is the flag of that name in "deepflash-ij predict --help".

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
return runMacro(runner, "predict:" + options);
