/** The text behind both sides of each diff, and behind a check's output. */

import * as vscode from "vscode";

import type { CheckStatus, FileVersions } from "../protocol";
import type { CurrentSession } from "../session/current";
import { CHECK, DRAFT, WORKSPACE, address, isSide } from "./uris";
import type { ProposalStore } from "./store";

/** A multi-file diff cannot drop a file, so one that has left the proposal shrinks to a line. */
const SETTLED: FileVersions = { before: "No pending changes.", after: "No pending changes.", binary: false };

export function checkUri(check: CheckStatus): vscode.Uri {
  return address(CHECK, "Check output", JSON.stringify([check.command, check.cwd, check.hunks]));
}

export class Documents {
  private readonly changed = new vscode.EventEmitter<vscode.Uri>();
  readonly onDidChange = this.changed.event;
  /** Both sides come from one answer, so that they always belong together. */
  private readonly fetched = new Map<string, { stamp: string; versions: Promise<FileVersions> }>();
  private firstLook: Promise<void> | undefined;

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
    // VS Code restores a diff after a reload, before anything has been fetched.
    await (this.firstLook ??= this.store.refresh());
    if (uri.scheme === CHECK) {
      return this.store.proposal.checks.find((check) => checkUri(check).query === uri.query)?.output ?? "";
    }
    const stamp = this.stamp(uri.query);
    const { before, after, binary } = await this.versions(uri.query);
    // A document that is still opening would miss the news of a change.
    if (stamp !== this.stamp(uri.query)) return this.provideTextDocumentContent(uri);
    const hunks = this.store.file(uri.query)?.hunks ?? [];
    if (uri.scheme === WORKSPACE) return before ?? "";
    return binary ? hunks.map((hunk) => hunk.diff).join("") : (after ?? "");
  }

  private versions(path: string): Promise<FileVersions> {
    let entry = this.fetched.get(path);
    if (!entry) {
      const versions = this.store.file(path)
        ? this.session.request("file", { path })
        : Promise.resolve(SETTLED);
      entry = { stamp: this.stamp(path), versions };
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
    // They are listed first: once one side is fetched again, the other would look current.
    const outdated = vscode.workspace.textDocuments.filter(
      ({ uri }) => uri.scheme === CHECK || (isSide(uri) && !this.fetched.has(uri.query)),
    );
    for (const { uri } of outdated) this.changed.fire(uri);
  }
}
