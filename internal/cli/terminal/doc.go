// Package terminal adds color to output that goes to a terminal and redraws progress there, and leaves all other
// output plain.
//
// It reads the TERM and NO_COLOR environment variables and the terminal's size, and touches nothing else.
package terminal
