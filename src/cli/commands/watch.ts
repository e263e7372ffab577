import { hubCommand } from "../hub/hub-command";

export const watchCommand = hubCommand("watch");
