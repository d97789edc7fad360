/* Keeps an exception safe while PyTorch calls its trace hooks.
 *
 *     y = relu(x) + fails()     the interpreter drops relu's result while the exception is still set
 *
 * For that free, PyTorch imports torch.cuda and calls a hook, without putting the exception aside. Either call then
 * fails, PyTorch clears the error, and the program gets a SystemError in place of its own. No Python code can run with
 * an exception set, so these two are in C. The first puts it aside. The second returns an object that puts it back when
 * PyTorch drops that, which is after the last call. */
#pragma once

/* Each takes a tuple with one callable, and returns another to stand in its place: for __import__, and for a hook. */
void *pending_errors_wrap_import(void *unused, void *arguments);
void *pending_errors_wrap_hook(void *unused, void *arguments);
