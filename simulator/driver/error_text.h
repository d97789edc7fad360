#pragma once

/* Programs search the text of an error, so the common ones read as NVIDIA's do. For the rest this returns `name`. */
const char *error_text(int code, const char *name);
