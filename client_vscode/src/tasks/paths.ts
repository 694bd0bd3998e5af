import type { Server } from "../server/server";
import { baseName } from "../wording";

const FRESH_MILLISECONDS = 10_000;
const MAX_MATCHES = 30;

/** The workspace's files that match what follows an `@`. */
export class PathSearch {
  private paths: Promise<string[]> = Promise.resolve([]);
  private fetched = 0;

  constructor(private readonly server: Server) {}

  async matching(query: string): Promise<string[]> {
    if (Date.now() - this.fetched > FRESH_MILLISECONDS) {
      this.fetched = Date.now();
      // Without a server there is nothing to suggest, and sending the task says why.
      this.paths = this.server.request("paths", {}).catch(() => []);
    }
    const wanted = query.toLowerCase();
    const rank = (path: string) => {
      const at = baseName(path).toLowerCase().indexOf(wanted);
      return at < 0 ? 2 : Math.min(at, 1);
    };
    return (await this.paths)
      .filter((path) => path.toLowerCase().includes(wanted))
      .map((path) => ({ path, rank: rank(path) }))
      .sort((one, other) => one.rank - other.rank || one.path.length - other.path.length)
      .slice(0, MAX_MATCHES)
      .map(({ path }) => path);
  }
}
