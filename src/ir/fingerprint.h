#pragma once

#include "ir/ir.h"

Fingerprint fingerprint_of_node(const Node *node);
Fingerprint fingerprint_of_content(const GETensorDesc *desc, const void *data, size_t bytes);
Fingerprint fingerprint_of_tensor(const GETensor *tensor); /* of a small one's content, else of its identity */
Fingerprint fingerprint_of_input(size_t number);

static inline Fingerprint fingerprint_of_output(Fingerprint node, size_t output) {
    return (Fingerprint){node.low + output + 1, node.high};
}
