/** The file system behind the sides of each diff. It reads from the server. `DraftEdits` does the writing. */

import * as vscode from "vscode";

import type { FileVersions, ProposedFile } from "../protocol";
import type { CurrentSession } from "../session/current";
import type { ProposalStore } from "./store";
import { DRAFT, ORIGINAL, isByCell } from "./uris";

const BOM = "\ufeff";

interface Entry {
  /** The file as it was last proposed. A diff can stay open after its file has left the proposal. */
  file: ProposedFile;
  stamp: string;
  mtime: number;
  versions: Promise<FileVersions>;
}

export class DraftFiles implements vscode.FileSystemProvider {
  private readonly changed = new vscode.EventEmitter<vscode.FileChangeEvent[]>();
  readonly onDidChangeFile = this.changed.event;
  private readonly entries = new Map<string, Entry>();
  private firstRefresh: Promise<void> | undefined;
  private clock = Date.now();

  constructor(
    private readonly session: CurrentSession,
    private readonly store: ProposalStore,
  ) {}

  register(): vscode.Disposable {
    return vscode.Disposable.from(
      vscode.workspace.registerFileSystemProvider(DRAFT, this, { isCaseSensitive: true }),
      vscode.workspace.registerFileSystemProvider(ORIGINAL, this, {
        isCaseSensitive: true,
        isReadonly: true,
      }),
    );
  }

  /** The proposed file behind a document, and the text that the document should have. */
  async content(uri: vscode.Uri): Promise<{ file: ProposedFile; text: string; mtime: number }> {
    // VS Code restores a diff after a reload, before anything has been fetched.
    await (this.firstRefresh ??= this.store.refresh());
    const { file, versions, stamp, mtime } = this.entry(uri);
    const { before, after, binary } = await versions;
    // A document that is still opening would miss the change event.
    if (stamp !== this.stamp(uri)) return this.content(uri);
    const proposed = binary ? file.hunks.map((hunk) => hunk.diff).join("") : after;
    const text = (uri.scheme === DRAFT ? proposed : before) ?? "";
    return { file, text: text.startsWith(BOM) ? text.slice(1) : text, mtime };
  }

  /** Has VS Code read the document again. It does so only if the time of modification is new. */
  reload(uri: vscode.Uri): void {
    const entry = this.entries.get(uri.toString());
    if (entry) entry.mtime = ++this.clock;
    this.changed.fire([{ type: vscode.FileChangeType.Changed, uri }]);
  }

  async stat(uri: vscode.Uri): Promise<vscode.FileStat> {
    const { file, mtime } = await this.content(uri);
    const permissions =
      file.editable && file.change !== "delete" ? undefined : vscode.FilePermission.Readonly;
    // With a constant size, VS Code never refuses a save as a conflict. The server merges instead.
    return { type: vscode.FileType.File, ctime: 0, mtime, size: 0, permissions };
  }

  async readFile(uri: vscode.Uri): Promise<Uint8Array> {
    const { text } = await this.content(uri);
    // The mark makes VS Code read UTF-8, where the user's default encoding is another.
    const isUtf8 = vscode.workspace.getConfiguration("files", uri).get("encoding") === "utf8";
    return Buffer.from(isUtf8 ? text : BOM + text);
  }

  writeFile(): void {
    // What the user types has been sent already, or is about to be.
  }

  watch = () => vscode.Disposable.from();
  readDirectory = () => [];
  createDirectory = refuse;
  delete = refuse;
  rename = refuse;

  private entry(uri: vscode.Uri): Entry {
    const [known, stamp] = [this.entries.get(uri.toString()), this.stamp(uri)];
    if (known?.stamp === stamp) return known;
    const file = this.store.fileAt(uri) ?? known?.file;
    if (!file) throw vscode.FileSystemError.FileNotFound(uri);
    const entry = {
      file,
      stamp,
      mtime: ++this.clock,
      versions: this.session.request("file", { path: file.path, cells: isByCell(file) }),
    };
    entry.versions.catch(() => (entry.stamp = ""));
    this.entries.set(uri.toString(), entry);
    return entry;
  }

  /** A value that changes whenever either side of the file does. */
  private stamp(uri: vscode.Uri): string {
    const file = this.store.fileAt(uri);
    return JSON.stringify([this.session.id, file?.digest, file?.hunks]);
  }
}

function refuse(uri: vscode.Uri): never {
  throw vscode.FileSystemError.NoPermissions(uri);
}
