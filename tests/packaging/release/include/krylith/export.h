#ifndef KRYLITH_EXPORT_H
#define KRYLITH_EXPORT_H

/* Marks a public name. The shared library hides all others. */
#define KRYLITH_API __attribute__((visibility("default")))

#endif
