"""The file suffixes that mark a recording, in lower case.

They select the recordings in a directory. FFmpeg detects a file's format from its content.
"""

AUDIO_SUFFIXES = frozenset(
    """.3ga .aac .ac3 .aif .aifc .aiff .amr .ape .au .awb .bwf .caf .dss .eac3 .flac .m4a .m4b .mka
    .mp2 .mp3 .mpga .nist .oga .ogg .opus .rf64 .snd .sph .spx .w64 .wav .wave .weba .wma
    .wv""".split()
)
VIDEO_SUFFIXES = frozenset(
    """.3g2 .3gp .asf .avi .dv .flv .m2t .m2ts .m4v .mkv .mod .mov .mp4 .mpeg .mpg .mts .mxf .ogv
    .qt .ts .vob .webm .wmv""".split()
)
MEDIA_SUFFIXES = AUDIO_SUFFIXES | VIDEO_SUFFIXES
