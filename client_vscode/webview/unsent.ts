import type { WebviewApi } from "vscode-webview";

import type { Mode } from "../src/protocol";
import type { PastedImage } from "../src/sidebar/messages";

/** A message that is being written, with all that the user has chosen for it. */
export interface Unsent {
  text: string;
  /** Undefined until the user picks one. The message then has the session's mode. */
  mode?: Mode;
  withContext: boolean;
  images: PastedImage[];
}

/** Version 0.1 stored one text for all sessions. */
export type Stored = Record<string, Unsent | undefined> | string;

type Storage = Pick<WebviewApi<Stored>, "getState" | "setState">;

/** Keeps each session's unsent message, across a reload too. A session that has not started has the id "". */
export class UnsentMessages {
  private readonly bySession: Map<string, Unsent | undefined>;

  constructor(private readonly storage: Storage) {
    const stored = storage.getState() ?? {};
    this.bySession = new Map(typeof stored === "string" ? [["", empty(stored)]] : Object.entries(stored));
  }

  get(session: string): Unsent {
    return this.bySession.get(session) ?? empty();
  }

  set(session: string, message: Unsent | undefined): void {
    const isEmpty =
      !message || (!message.text && !message.mode && message.withContext && !message.images.length);
    if (isEmpty) this.bySession.delete(session);
    else this.bySession.set(session, message);
    this.storage.setState(Object.fromEntries(this.bySession));
  }
}

function empty(text = ""): Unsent {
  return { text, withContext: true, images: [] };
}
