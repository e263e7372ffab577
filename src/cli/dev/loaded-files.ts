import Module, { register } from "node:module";
import { isAbsolute, join, sep } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { MessageChannel, receiveMessageOnPort } from "node:worker_threads";

const PERDURE = join(__dirname, "../..") + sep;

type Resolver = (...args: unknown[]) => string;

/** Tells of each file of the app as it is found. One that then fails to load is the likeliest to be edited next. */
export function onLoading(listener: (file: string) => void): void {
  const found = (file: string): void => {
    if (isAbsolute(file) && !file.startsWith(PERDURE) && !file.split(sep).includes("node_modules"))
      listener(file);
  };

  const commonJs = Module as unknown as { _resolveFilename: Resolver };
  const resolveFilename = commonJs._resolveFilename;
  commonJs._resolveFilename = (...args) => {
    const file = resolveFilename.apply(Module, args);
    found(file);
    return file;
  };

  const { port1, port2 } = new MessageChannel();
  const imported = (url: string): void => {
    if (url.startsWith("file:")) found(fileURLToPath(url));
  };
  port1.on("message", imported).unref();
  register(pathToFileURL(join(__dirname, "import-hook.js")), { data: port2, transferList: [port2] });
  process.on("exit", () => {
    for (let last; (last = receiveMessageOnPort(port1));) imported(last.message as string);
  });
}
