// Runs any deepflash-ij command:
//
//     -batch run_command.ijm "command=measure input=[my images] rois=[my rois] output=[results]"
//
// "input" is what the command takes without a flag, "output" is its --out, and any other key is the flag of that
// name. Repeat a key to repeat its flag. The other macros call this one with "command:options".

request = getArgument();
if (!matches(request, "(?s)[a-z]+:.*"))
    request = ":" + request;
// Encoded, the options pass every locale and Windows' quoting unchanged. No shell ever sees them.
request = call("java.net.URLEncoder.encode", request, "UTF-8");

home = File.getDirectory(getInfo("macro.filepath"));
if (!File.exists(home + "python.txt"))
    home = getDirectory("imagej") + "macros/DeepFLaSH/";
if (File.exists(home + "python.txt")) {
    python = call("java.net.URLDecoder.decode", String.trim(File.openAsString(home + "python.txt")), "UTF-8");
    output = exec(python, home + "launch.py", "fiji", "macro", request);
} else {
    output = exec("deepflash-ij", "fiji", "macro", request);
}

marker = "deepflash-ij exit status ";
end = lastIndexOf(output, marker);
if (end < 0)
    return fail(1, "Error: deepflash-ij did not start. Run 'deepflash-ij install-fiji' again, or put it on PATH.\n" + output);
status = parseInt(String.trim(substring(output, end + lengthOf(marker))));
output = String.trim(substring(output, 0, end));
if (status != 0)
    return fail(status, output);
print(output);
return "ok";

// A failed macro would leave ImageJ's exit status at 0. Someone's open session, in Fiji or Python, must go on.
function fail(status, message) {
    print(message);
    headless = call("java.awt.GraphicsEnvironment.isHeadless");
    launch = call("java.lang.System.getProperty", "sun.java.command", "");
    classes = call("java.lang.System.getProperty", "java.class.path");
    if ((headless == "true" || indexOf(launch, " -batch") >= 0) && indexOf(classes, "jpype") < 0)
        call("java.lang.System.exit", "" + status);
    exit("DeepFLaSH failed. The Log window has the cause.");
}
