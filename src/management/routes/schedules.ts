import { Hono } from "hono";
import type { CallEnv } from "../call";

export const scheduleRoutes = new Hono<CallEnv>();
