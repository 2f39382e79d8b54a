// TP_bake, the glTF extension that says what a bake added to a file, so that the next bake can start from the original.
#pragma once

#include "studio/bake/gltf/document.h"

namespace studio {

// `baked` is `original` with items appended to the root's lists, and further in with keys and items added, and
// indices changed.
void record_bake(const Json& original, size_t original_bytes, GltfDocument& baked);

// For a file that no longer holds all of the original. undo_bake refuses it.
void record_final_bake(GltfDocument& baked);

// Takes out the additions and the record, and keeps what other programs have edited since. Refuses an edit that it
// cannot tell apart from the additions. False if the document has no record.
bool undo_bake(GltfDocument& document);

}  // namespace studio
