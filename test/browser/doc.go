// Package browser drives fedstackctl dashboard in Chromium, against a sandbox. It finds chromium on PATH, or where the
// variable CHROMIUM says. With -screenshots, it saves a picture of each view.
package browser
