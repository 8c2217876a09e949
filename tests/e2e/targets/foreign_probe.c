/* Another provider's probe, with arguments that libbpf can't parse. Debian's postgres has such. */
void foreign_probe(void);

void foreign_probe(void)
{
    __asm__ volatile("990: nop\n"
                     ".pushsection .note.stapsdt,\"\",%note\n"
                     ".balign 4\n"
                     ".4byte 992f-991f, 994f-993f, 3\n"
                     "991: .asciz \"stapsdt\"\n"
                     "992: .balign 4\n"
                     "993: .8byte 990b, _.stapsdt.base, 0\n"
                     ".asciz \"foreign\", \"begin\", \"8@(%rsp) -4@sym(%rip) 8@%xmm0\"\n"
                     "994: .balign 4\n"
                     ".popsection\n");
}
