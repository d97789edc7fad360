/* Text inside XML and HTML. Any bytes at all stay text. */
#pragma once

#include <stdio.h>

void print_markup(FILE *out, const char *text);

/* ` name="value"` */
void print_attribute(FILE *out, const char *name, const char *value);

/* `<tag>text</tag>` */
void print_element(FILE *out, const char *tag, const char *text);
