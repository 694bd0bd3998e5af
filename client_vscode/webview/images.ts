/** Images that were pasted into the box, to go along with the next message. */

import type { PastedImage } from "../src/sidebar/messages";
import { button, element, fill, image, labelled } from "./dom";
import type { Post } from "./host";
import { icon } from "./icons";

/** The server has the exact limit. This one only keeps a huge file out of the page. */
const MAX_MEGABYTES = 20;

export class PastedImages {
  readonly node = element("div", "images");
  private images: PastedImage[] = [];

  constructor(
    box: HTMLElement,
    private readonly post: Post,
    private readonly onChange: (images: PastedImage[]) => void,
  ) {
    box.addEventListener("paste", (event) => {
      const files = [...(event.clipboardData?.files ?? [])].filter((file) => file.type.startsWith("image/"));
      if (files.length) event.preventDefault();
      files.forEach((file) => this.read(file));
    });
  }

  show(images: PastedImage[]): void {
    if (images === this.images) return;
    this.images = images;
    const thumbnails = images.map((each) => {
      const remove = () => this.onChange(this.images.filter((other) => other !== each));
      return labelled(
        button("thumbnail", remove, image(each.mediaType, each.data), icon("close")),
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
      this.onChange([
        ...this.images,
        { mediaType: file.type, data: address.slice(address.indexOf(",") + 1) },
      ]);
    });
    reader.readAsDataURL(file);
  }
}
