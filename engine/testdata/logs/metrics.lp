# written by a collector
cpu,host=a\ b,region=eu usage=0.1,n=1i,ok=t 1710513001000000000
disk,host=a path="C:\\ \"x\", y",host=2,big=18446744073709551615u 1710513002000000000
cpu,host=a usage= 1710513003000000000
