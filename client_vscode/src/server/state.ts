export type ServerState =
  { kind: "stopped" | "starting" | "running" | "missing" } | { kind: "failed"; reason: string };
