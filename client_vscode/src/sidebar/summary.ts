import type { Proposal, ProposedFile } from "../protocol";
import { labelOf } from "../review/uris";
import type { FileSummary, ProposalSummary } from "./messages";

/** The proposal without its diffs, which the sidebar does not show. */
export function summarise({ verdict, evidence, tone, details, setup, files }: Proposal): ProposalSummary {
  return { verdict, evidence, tone, details, setup, files: files.map(summariseFile) };
}

function summariseFile({ path, change, uri, oldUri, hunks }: ProposedFile): FileSummary {
  return {
    path,
    change,
    label: labelOf(uri),
    oldLabel: labelOf(oldUri),
    added: hunks.reduce((sum, hunk) => sum + hunk.added, 0),
    removed: hunks.reduce((sum, hunk) => sum + hunk.removed, 0),
    conflicts: hunks.filter((hunk) => hunk.conflict).length,
    sensitive: hunks.some((hunk) => hunk.sensitive),
  };
}
