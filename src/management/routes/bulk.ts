import { Hono } from "hono";
import type { CallEnv } from "../call";

export const bulkRoutes = new Hono<CallEnv>();
