import { Hono } from "hono";
import type { CallEnv } from "../call";

export const limitRoutes = new Hono<CallEnv>();
