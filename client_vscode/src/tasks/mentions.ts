/** `@path` in a task, as the palette and the sidebar complete it. The server attaches the file. */

const OPEN_MENTION = /(?<=^|\s)@([^\s"]*)$/;

/** What has been typed of a mention that ends this text. */
export function openMention(text: string): string | undefined {
  return OPEN_MENTION.exec(text)?.[1];
}

export function mention(path: string): string {
  return /\s/.test(path) ? `@"${path}" ` : `@${path} `;
}

export function completeMention(text: string, path: string): string {
  return text.replace(OPEN_MENTION, () => mention(path));
}
