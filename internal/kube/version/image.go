package version

import (
	"strings"

	utilversion "k8s.io/apimachinery/pkg/util/version"
)

// Image is this program's own image, as REPOSITORY:VERSION. The linker sets it in a release, and it is empty in any other build.
var Image string

// ImageAfter returns the image to run where the user names none. That is Image, if nothing is installed or an earlier release from
// the same repository is. Any other installed image stays: a mirror's, a build of the user's own, or a later release.
func ImageAfter(installed string) string { return imageAfter(installed, Image) }

func imageAfter(installed, own string) string {
	installedRepository, installedVersion := split(installed)
	ownRepository, ownVersion := split(own)
	if installed == "" || installedRepository == ownRepository && installedVersion != nil && ownVersion != nil && installedVersion.LessThan(ownVersion) {
		return own
	}
	return installed
}

// Matches reports whether an image's tag is this release's version, in any repository. A build that is no release matches every image.
func Matches(image string) bool {
	tagged, _, _ := strings.Cut(image, "@")
	return Image == "" || strings.HasSuffix(tagged, Image[strings.LastIndex(Image, ":"):])
}

// split returns no version for an image whose tag is none, or that is pinned to a digest.
func split(image string) (repository string, _ *utilversion.Version) {
	colon := strings.LastIndex(image, ":")
	tag, _ := utilversion.ParseSemantic(image[colon+1:])
	return image[:max(colon, 0)], tag
}
