// The Talk tab.

import { Conversation } from "./conversation.js";
import { HandsFree } from "./hands_free.js";

export function mount(root, channel) {
  new HandsFree(root, new Conversation(root, channel));
}
