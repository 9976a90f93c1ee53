/* Bytecode verification (JVMS 4.10). It works on names alone, and asks its caller about other classes. */
#pragma once

#include "vm/classfile/classfile.h"

enum verifier_question {
    /* May an object of class `first` be used as a `second`? Neither is an array, they differ, and `second` is not
     * Object. True if `second` is an interface. */
    ASK_ASSIGNABLE,
    /* Is class `first` an interface? */
    ASK_INTERFACE,
    /* Is `first` a superclass of the class being verified, in which `second` (a name) with `third` (a field or method
     * descriptor) finds a protected member that is declared in another runtime package? */
    ASK_PROTECTED,
};

enum verifier_answer { ANSWER_NO, ANSWER_YES, ANSWER_FAILED /* a class could not be loaded */ };

struct verifier_oracle {
    enum verifier_answer (*ask)(struct verifier_oracle *oracle, enum verifier_question question, const char *first,
                                const char *second, const char *third);
    /* A hidden class is what its this_class constant names, and nothing else: the same name in a descriptor or in
     * another constant means an ordinary class. No question is ever about the hidden class itself. */
    bool is_hidden;
};

/* The result depends on nothing but the file and the oracle's answers, so another isolate that gives the same answers
 * need not verify again. On failure `error->type` is NULL if the oracle failed. */
bool verify_class(const struct classfile *file, struct verifier_oracle *oracle, struct class_error *error);
