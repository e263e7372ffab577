import { hubCommand } from "../hub/hub-command";

export const schedulesCommand = hubCommand("schedules");
