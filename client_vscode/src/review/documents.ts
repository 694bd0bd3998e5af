/** The text behind both sides of each diff, and behind a check's output. */

import * as vscode from "vscode";

import type { Check, Versions } from "../protocol";
import type { CurrentSession } from "../session/current";
import { CHECK, DRAFT, WORKSPACE, address, isSide } from "./addresses";
import type { ProposalStore } from "./store";

export function checkAddress(check: Check): vscode.Uri {
  return address(CHECK, "Check output", JSON.stringify([check.command, check.cwd]));
}

export class Documents {
  private readonly changed = new vscode.EventEmitter<vscode.Uri>();
  readonly onDidChange = this.changed.event;
  /** Both sides come from one answer, so that they always belong together. */
  private readonly fetched = new Map<string, { stamp: string; versions: Promise<Versions> }>();

  constructor(
    private readonly session: CurrentSession,
    private readonly store: ProposalStore,
  ) {}

  register(): vscode.Disposable {
    return vscode.Disposable.from(
      ...[WORKSPACE, DRAFT, CHECK].map((scheme) =>
        vscode.workspace.registerTextDocumentContentProvider(scheme, this),
      ),
      this.store.onChanged(() => this.renew()),
    );
  }

  async provideTextDocumentContent(uri: vscode.Uri): Promise<string> {
    if (uri.scheme === CHECK) {
      return (
        this.store.proposal.checks.find((check) => checkAddress(check).query === uri.query)?.output ?? ""
      );
    }
    const { before, after, binary } = await this.versions(uri.query);
    const hunks = this.store.file(uri.query)?.hunks ?? [];
    if (uri.scheme === WORKSPACE) return before ?? "";
    return binary ? hunks.map((hunk) => hunk.diff).join("") : (after ?? "");
  }

  private versions(path: string): Promise<Versions> {
    // A diff that VS Code restores after a reload asks before there is a session, and is renewed later.
    if (!this.session.id) return Promise.resolve({ before: null, after: null });
    let entry = this.fetched.get(path);
    if (!entry) {
      entry = { stamp: this.stamp(path), versions: this.session.request("file", { path }) };
      entry.versions.catch(() => this.fetched.delete(path));
      this.fetched.set(path, entry);
    }
    return entry.versions;
  }

  /** It differs whenever either side of a proposed file does. */
  private stamp(path: string): string {
    const file = this.store.file(path);
    return JSON.stringify([this.session.id, file?.digest, file?.hunks]);
  }

  private renew(): void {
    for (const [path, { stamp }] of this.fetched) {
      if (stamp !== this.stamp(path)) this.fetched.delete(path);
    }
    for (const { uri } of vscode.workspace.textDocuments) {
      if (uri.scheme === CHECK || (isSide(uri) && !this.fetched.has(uri.query))) this.changed.fire(uri);
    }
  }
}
