import { Command } from "commander";
import { print } from "../terminal";

export const initCommand = new Command("init")
  .description("create a TypeScript app with an orchestration, a starter and a test")
  .argument("[folder]", "where to create it", ".")
  .option("--from <spec>", "where npm is to install Perdure from, such as a git URL")
  .action(async (folder: string, { from }: { from?: string }) => {
    const { createApp } = await import("../new-app.js");
    const files = createApp(folder, from);
    await print([
      "Created:",
      ...files.map((file) => `  ${file}`),
      "",
      folder === "." ? "Next:" : `Next, in ${folder}:`,
      "  npm install",
      "  npm test",
      "  npm run dev",
    ]);
  });
