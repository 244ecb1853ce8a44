sources += files('dot.c', 'dump.c', 'listing.c', 'observer.c', 'profile.c', 'switches.c', 'tables.c', 'text.c', 'values.c')
