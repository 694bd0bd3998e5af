/** Images that were pasted into the box, to go along with the next message. */

import type { Image } from "../src/protocol";
import { button, element, fill, labelled, picture } from "./dom";
import type { Post } from "./host";
import { icon } from "./icons";

/** The server has the exact limit. This one only keeps a huge file out of the page. */
const MAX_MEGABYTES = 20;

export class Pictures {
  readonly node = element("div", "pictures");
  images: Image[] = [];

  constructor(
    box: HTMLElement,
    private readonly post: Post,
  ) {
    box.addEventListener("paste", (event) => {
      const files = [...(event.clipboardData?.files ?? [])].filter((file) => file.type.startsWith("image/"));
      if (files.length) event.preventDefault();
      files.forEach((file) => this.read(file));
    });
  }

  set(images: Image[]): void {
    this.images = images;
    const thumbnails = images.map((image) => {
      const remove = () => this.set(this.images.filter((other) => other !== image));
      return labelled(
        button("thumbnail", remove, picture(image.mediaType, image.data), icon("close")),
        "Remove Image",
      );
    });
    fill(this.node, ...thumbnails);
  }

  private read(file: File): void {
    if (file.size > MAX_MEGABYTES * 1e6) {
      return this.post({
        kind: "refuse",
        reason: `That image is over ${MAX_MEGABYTES} MB. Paste a smaller copy.`,
      });
    }
    const reader = new FileReader();
    reader.addEventListener("load", () => {
      const address = reader.result as string;
      this.set([...this.images, { mediaType: file.type, data: address.slice(address.indexOf(",") + 1) }]);
    });
    reader.readAsDataURL(file);
  }
}
