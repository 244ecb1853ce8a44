executable('embed', 'embed.c', 'wordpiece.c', dependencies: [minige, libm])
