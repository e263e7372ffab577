import { Hono } from "hono";
import type { CallEnv } from "../call";

export const progressRoutes = new Hono<CallEnv>();
