/** The current session's proposal, kept current. Everything that displays it listens here. */

import * as vscode from "vscode";

import { setContext } from "../commands";
import { messageOf } from "../notifications";
import type { ProposedHunk, Proposal, ProposedFile } from "../protocol";
import type { Server } from "../server/server";
import type { CurrentSession } from "../session/current";

const EMPTY: Proposal = {
  session: "",
  revision: 0,
  files: [],
  checks: [],
  verdict: "untested",
  evidence: "",
  tone: "plain",
  details: [],
  problems: [],
  ignored: [],
  canRevert: false,
};

export class ProposalStore {
  proposal = EMPTY;
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onChanged = this.changed.event;
  private byPath = new Map<string, ProposedFile>();
  private underWay: Promise<void> = Promise.resolve();
  private queued = false;
  private encoded = "";

  constructor(
    server: Server,
    private readonly session: CurrentSession,
    private readonly log: vscode.LogOutputChannel,
  ) {
    session.onLoaded(() => {
      // Even the same proposal is news after a crash, which may have failed a listener's own request.
      this.encoded = "";
      void this.refresh();
    });
    server.onProposalChanged((changed) => {
      if (changed.session === session.id) void this.refresh();
    });
  }

  file(path: string): ProposedFile | undefined {
    return this.byPath.get(path);
  }

  requireFiles(): ProposedFile[] {
    if (!this.proposal.files.length) throw new Error("The draft has no changes.");
    return this.proposal.files;
  }

  /** One request is under way at a time, and all that is asked meanwhile shares the next. */
  refresh(): Promise<void> {
    if (!this.queued) {
      this.queued = true;
      this.underWay = this.underWay.then(() => {
        this.queued = false;
        return this.fetch().catch((error: unknown) => this.log.error(messageOf(error)));
      });
    }
    return this.underWay;
  }

  private async fetch(): Promise<void> {
    const { id } = this.session;
    const proposal = id ? await this.session.request("proposal", {}) : EMPTY;
    const encoded = JSON.stringify([id, proposal]);
    if (id !== this.session.id || encoded === this.encoded) return;
    this.encoded = encoded;
    this.proposal = proposal;
    this.byPath = new Map(proposal.files.map((file) => [file.path, file]));
    setContext("hasProposal", proposal.files.length > 0);
    setContext("canRevert", proposal.canRevert);
    this.changed.fire();
  }
}

export function lineCounts(hunks: ProposedHunk[]): { added: number; removed: number } {
  return {
    added: hunks.reduce((sum, hunk) => sum + hunk.added, 0),
    removed: hunks.reduce((sum, hunk) => sum + hunk.removed, 0),
  };
}
