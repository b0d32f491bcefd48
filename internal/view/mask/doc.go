// Package mask keeps secret values out of the objects that render and diff print.
//
// A Secret's values are always masked. A chart can also copy a secret value into any other object, in any encoding, so
// searching for it would not do. Instead the chart is rendered again with decoys for all that is secret, and a value is
// shown only if those renders have it too, in the same field. Whatever is printed was thus made without the secrets.
package mask
