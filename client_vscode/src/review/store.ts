/** The current session's proposal, kept up to date. Everything that displays it listens here. */

import { isDeepStrictEqual } from "node:util";
import * as vscode from "vscode";

import { setContext } from "../commands";
import { messageOf } from "../notifications";
import type { Proposal, ProposedFile } from "../protocol";
import type { Server } from "../server/server";
import type { CurrentSession } from "../session/current";
import { fileKey } from "./uris";

export class ProposalStore {
  /** Undefined while there is no session. */
  proposal: Proposal | undefined;
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onChanged = this.changed.event;
  private readonly filesChanged = new vscode.EventEmitter<void>();
  /** Like `onChanged`, but not for new evidence alone. */
  readonly onFilesChanged = this.filesChanged.event;
  private byKey = new Map<string, ProposedFile>();
  private inFlight: Promise<void> = Promise.resolve();
  private queued = false;
  private encoded = "";

  constructor(
    server: Server,
    private readonly session: CurrentSession,
    private readonly log: vscode.LogOutputChannel,
  ) {
    session.onLoaded(() => {
      // Listeners are told even of an unchanged proposal, since a crash may have failed their own requests.
      this.encoded = "";
      void this.refresh();
    });
    server.onProposalChanged((changed) => {
      if (changed.session === session.id) void this.refresh();
    });
  }

  get files(): ProposedFile[] {
    return this.proposal?.files ?? [];
  }

  /** By the path that the server shows. */
  file(path: string): ProposedFile | undefined {
    return this.files.find((file) => file.path === path);
  }

  /** By the URI of the real file, or of either side of its diff. */
  fileAt(uri: vscode.Uri): ProposedFile | undefined {
    return this.byKey.get(fileKey(uri));
  }

  requireFiles(): ProposedFile[] {
    if (!this.files.length) throw new Error("The draft has no changes.");
    return this.files;
  }

  /** Fetches the proposal. Calls that arrive while a request is in flight share the next request. */
  refresh(): Promise<void> {
    if (!this.queued) {
      this.queued = true;
      this.inFlight = this.inFlight.then(() => {
        this.queued = false;
        return this.fetch().catch((error: unknown) => this.log.error(messageOf(error)));
      });
    }
    return this.inFlight;
  }

  private async fetch(): Promise<void> {
    const { id } = this.session;
    const proposal = id ? await this.session.request("proposal", {}) : undefined;
    const encoded = JSON.stringify([id, proposal]);
    if (id !== this.session.id || encoded === this.encoded) return;
    this.encoded = encoded;
    const hasSameFiles = isDeepStrictEqual(this.files, proposal?.files ?? []);
    this.proposal = proposal;
    this.byKey = new Map(
      (["oldUri", "uri"] as const).flatMap((side) => this.files.map((file) => [fileKey(file[side]), file])),
    );
    setContext("hasProposal", this.files.length > 0);
    setContext("hasSetup", Boolean(proposal?.setup.length));
    setContext("canRevert", proposal?.canRevert ?? false);
    this.changed.fire();
    if (!hasSameFiles) this.filesChanged.fire();
  }
}
