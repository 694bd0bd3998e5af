export type ServerState =
  | { kind: "stopped" | "starting" | "running" | "missing" | "folderless" }
  | { kind: "failed"; reason: string };
