import { app } from "perdure";

app.schedule("leapDay", { orchestration: "hello", cron: "0 0 2 29 2 *", timeZone: "Europe/Oslo" });
