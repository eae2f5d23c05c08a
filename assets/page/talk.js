// The Talk tab.

import { Conversation } from "./conversation.js";

export function mount(root, channel) {
  new Conversation(root, channel);
}
